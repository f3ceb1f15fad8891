package commitlog

// A flush into blocks that were only allocated must also commit the
// filesystem's journal, to record that they now hold data. A flush into blocks
// that were written before need not, and takes about half as long. So while
// flushes are small, a commit writes zeros a little way ahead of the log: one
// flush pays for the journal, and the next dozens do not. Large flushes spread
// that cost by themselves, and would only have their bytes doubled.
const (
	smallFlush = 128 << 10
	warmAhead  = 1 << 20
)

// zeros is small, so that the page cache gets small folios: a write into a
// folio costs time for each of its blocks.
var zeros [32 << 10]byte

// warm needs commitMu, so that no frame is written where the zeros go.
func (l *Log) warm(f *file, committed Position) error {
	if l.lastFlush.Load() >= smallFlush || l.warmed >= committed+smallFlush || committed >= f.end {
		return nil
	}
	const step = Position(len(zeros))
	at, to := max(l.warmed, committed), min(committed+warmAhead, f.end)
	for at < to {
		next := min(at+step-Position(f.offset(at))%step, f.end)
		if err := f.handle.Write(zeros[:next-at], f.offset(at)); err != nil {
			return err
		}
		at = next
	}
	l.warmed = at
	return nil
}
