// Bench measures KeelMQ against its peers and against itself, and prints a
// table. It needs Linux, and nothing else running.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"
)

var (
	rounds = flag.Int("rounds", 5, "how often each side of a comparison runs")
	length = flag.Duration("length", 2*time.Second, "of one run")
	only   = flag.String("only", "", "a regular expression that chooses scenarios by name")
	before = flag.String("baseline", "", "another build of keelmq, for the scenario baseline to compare with")
	parent = flag.String("dir", "/var/tmp", "where the servers keep their data; it needs up to 30 GB")
)

// scenario starts what it needs in the lab, and prints its rows.
type scenario struct {
	name string
	run  func(*lab)
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	l := newLab()
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() { l.fail(fmt.Errorf("%v", <-interrupted)) }()

	fmt.Println("| work | KeelMQ | against | its figure | ratio (range) | target | |")
	fmt.Println("| --- | --: | --- | --: | --: | --: | --- |")
	for _, s := range scenarios {
		if chosen.MatchString(s.name) {
			s.run(l)
			l.clear()
		}
	}
	l.close()
}
