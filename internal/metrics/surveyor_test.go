package metrics

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelmq/keelmq/internal/brokertest"
)

func TestAStalledSurveyHoldsUpOneScrapeAndIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		disk := make(chan struct{})
		s := newSurveyor(func() survey {
			n := taken.Add(1)
			if n == 2 {
				<-disk
			}
			return survey{topics: int(n)}
		})
		brokertest.Equal(t, "the first survey", s.latest().survey.topics, 1)
		for range 3 {
			f := s.latest()
			brokertest.Equal(t, "the survey during the stall", f.survey.topics, 1)
			brokertest.Equal(t, "its age", f.age, surveyPatience)
		}
		time.Sleep(time.Hour)
		close(disk)
		time.Sleep(maxRest)
		brokertest.Equal(t, "the survey after the stall", s.latest().survey.topics, 3)
	})
}

func TestSlowSurveysTakeATwentiethOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		s := newSurveyor(func() survey {
			taken.Add(1)
			time.Sleep(time.Second / 2)
			return survey{}
		})
		for start := time.Now(); time.Since(start) < 100*time.Second; time.Sleep(100 * time.Millisecond) {
			s.latest()
		}
		brokertest.Equal(t, "surveys", taken.Load(), 10)
	})
}
