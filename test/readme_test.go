package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keelmq/keelmq/test/internal/harness"
)

// example is a command of the README, and the output shown in the comments under it.
type example struct{ command, shown string }

func readmeExamples(t *testing.T) (examples []example) {
	t.Helper()
	for _, rest := range strings.Split(fileText(t, "../README.md"), "```sh\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		for line := range strings.Lines(block) {
			if shown, ok := strings.CutPrefix(line, "# "); ok && len(examples) > 0 {
				examples[len(examples)-1].shown += shown
			} else if command := strings.TrimSpace(line); command != "" {
				examples = append(examples, example{command: command})
			}
		}
	}
	return examples
}

// matches reports whether output is what is shown, where " ... " stands for any text.
func (e example) matches(output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(e.shown), regexp.QuoteMeta(" ... "), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(output)
}

func TestTheReadmesExamplesGiveTheOutputShown(t *testing.T) {
	harness.Program(t, "curl")
	examples := readmeExamples(t)
	if len(examples) < 2 || !strings.HasPrefix(examples[0].command, "go run . ") {
		t.Fatalf("want the README to start the broker and then use it, got %q", examples)
	}
	b := harness.Start(t, nil) // in place of the first example
	for _, e := range examples[1:] {
		var complaint strings.Builder
		cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(e.command, "localhost:8080", b.URL))
		cmd.Stderr = &complaint
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", e.command, err, &complaint)
		}
		if !e.matches(string(output)) {
			t.Errorf("%s\nprinted %s  shown %s", e.command, output, e.shown)
		}
	}
}

func TestLinksInTheReadmeAndTheManualLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	localLink := regexp.MustCompile(`\]\(([^():#]*)(?:#([^()]+))?\)`)
	for _, page := range append(pages, "../README.md") {
		for _, link := range localLink.FindAllStringSubmatch(fileText(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s has a dead link: %v", page, err)
			} else if anchor != "" && !anchorsOf(fileText(t, target))[anchor] {
				t.Errorf("%s links to #%s, which %s lacks", page, anchor, target)
			}
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) map[string]bool {
	anchors, punctuation := map[string]bool{}, regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(page, -1) {
		anchors[strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-")] = true
	}
	return anchors
}
