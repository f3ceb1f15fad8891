package commitlog

import "testing"

// A group commit promises its waiters all that it saw as wrote. If committed
// could trail that after a Commit, their flush would end short of them.
func TestWithoutAPoolAllThatIsWrittenIsCommittedEvenDuringAnAppend(t *testing.T) {
	var l Log
	l.advance(FileHeaderSize)
	const end = FileHeaderSize + 100
	l.wrote.Store(end) // an append that is half way through advance
	if err := l.Commit(); err != nil {
		t.Fatal(err)
	}
	if wrote, committed, _ := l.Positions(); wrote != end || committed != end {
		t.Fatalf("wrote is %d and committed is %d, want both at %d", wrote, committed, end)
	}
}
