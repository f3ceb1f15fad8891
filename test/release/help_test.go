package release

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// The parts of what --help prints.
var (
	helpSetting  = regexp.MustCompile(`(?m)^  (KEELMQ_\w+)=`)
	helpCommand  = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*(?: [a-z][a-z-]*)*)(?: \((.+?)\))?  `)
	helpFlag     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)(=?)`)
	helpVariable = regexp.MustCompile(`\$(KEELMQ_\w+)`)
	helpArgument = regexp.MustCompile(`(?m)^  (\[?)<[^>]+>( \.\.\.)?`)
	usageFlag    = regexp.MustCompile(`--[a-z-]+`)
)

// settings lists the names of the broker's settings.
func settings(t *testing.T) (facts []string) {
	for _, m := range helpSetting.FindAllStringSubmatch(keelmq(t, "--help"), -1) {
		facts = append(facts, m[1])
	}
	return facts
}

// commands lists each command with its aliases, arguments, flags and variables.
func commands(t *testing.T) (facts []string) {
	for _, m := range helpCommand.FindAllStringSubmatch(keelmq(t, "--help"), -1) {
		command, aliases := m[1], m[2]
		for alias := range strings.FieldsFuncSeq(aliases, func(r rune) bool { return r == ',' }) {
			facts = append(facts, command+": alias "+strings.TrimSpace(alias))
		}
		for _, fact := range commandFacts(keelmq(t, append(strings.Fields(command), "--help")...)) {
			facts = append(facts, command+": "+fact)
		}
	}
	return facts
}

func commandFacts(help string) (facts []string) {
	for _, m := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long, value := m[1], m[2], m[3]
		if facts = append(facts, "flag "+long+value); short != "" {
			facts = append(facts, "flag "+short+" for "+long)
		}
	}
	for _, m := range helpVariable.FindAllStringSubmatch(help, -1) {
		facts = append(facts, "variable "+m[1])
	}
	needed := 0
	for i, m := range helpArgument.FindAllStringSubmatch(help, -1) {
		optional, repeats := m[1] != "", m[2] != ""
		if facts = append(facts, fmt.Sprint("argument ", i+1)); repeats {
			facts = append(facts, fmt.Sprint("argument ", i+1, " repeats"))
		}
		if !optional {
			needed++
		}
	}
	usage, _, _ := strings.Cut(help, "\n")
	return append(facts, fmt.Sprintf("needs %d arguments and flags of %v", needed, usageFlag.FindAllString(usage, -1)))
}
