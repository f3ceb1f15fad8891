// Package fault holds the promises that are checked against the real binary
// while a real kernel misbehaves.
package fault

import (
	"math/rand/v2"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/keelmq/keelmq/test/internal/harness"
	"github.com/keelmq/keelmq/test/internal/loopfs"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startOn starts a broker on a filesystem, by default with the smallest files.
func startOn(t *testing.T, fs *loopfs.FS, settings harness.Settings) *harness.Broker {
	t.Helper()
	return harness.Start(t, harness.Settings{"DATA_DIR": fs.Path("data"), "COMMITLOG_FILE_SIZE": "1MiB"}.With(settings))
}

// producer makes up messages, each unlike any other, and keeps a ledger of them.
type producer struct {
	*harness.Ledger
	t    *testing.T
	made atomic.Uint64
}

func newProducer(t *testing.T, b *harness.Broker, topic string) *producer {
	t.Helper()
	ledger, err := harness.NewLedger(b.Client, topic, 4)
	must(t, err)
	return &producer{Ledger: ledger, t: t}
}

// next returns a message of 1 to maxSize bytes, with the query of a durable publish.
func (p *producer) next(maxSize int) (url.Values, []byte) {
	n := p.made.Add(1)
	random := rand.New(rand.NewPCG(n, 0))
	body := make([]byte, 1+random.IntN(maxSize))
	for i := range body {
		body[i] = 'a' + byte(random.Uint32()%26)
	}
	return url.Values{"key": {strconv.FormatUint(n, 10)}, "durable": {"true"}}, body
}

func (p *producer) publish(maxSize int) error { return p.PublishWith(p.next(maxSize)) }

// await returns once n more publishes are acknowledged.
func (p *producer) await(n int) {
	p.t.Helper()
	n += p.Acknowledged()
	harness.Eventually(p.t, "more publishes are acknowledged", func() bool { return p.Acknowledged() >= n })
}

// publishUntil publishes until one is refused with code.
func (p *producer) publishUntil(code string, maxSize int) {
	p.t.Helper()
	var refused atomic.Bool
	stop := harness.Load(p.t, 4, func() error {
		err := p.publish(maxSize)
		if harness.Code(err) == code {
			refused.Store(true)
		}
		return err
	})
	defer stop()
	harness.Eventually(p.t, "a publish gets "+code, refused.Load)
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if harness.Code(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}
