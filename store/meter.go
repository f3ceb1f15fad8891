package store

import (
	"context"
	"time"

	"github.com/rs/zerolog"
)

// meter reports the progress of a long scan, and ends it with its context.
type meter struct {
	ctx         context.Context
	report      func(done, total int64)
	log         zerolog.Logger
	base, total int64

	next   int64 // where to report again
	logged time.Time
}

func (s *Store) newMeter(ctx context.Context) *meter {
	return &meter{ctx: ctx, report: s.opts.Progress, log: s.opts.Log, logged: time.Now()}
}

// step is called with the bytes done since base, and is cheap.
func (m *meter) step(done int64) error {
	if done += m.base; done < m.next {
		return nil
	}
	m.next = done + 1<<20
	if m.report != nil {
		m.report(done, m.total)
	}
	if time.Since(m.logged) >= 2*time.Second {
		m.logged = time.Now()
		m.log.Info().Int64("done", done).Int64("total", m.total).Msg("recovering")
	}
	return m.ctx.Err()
}
