package handlers

import "github.com/keelmq/keelmq/internal/broker"

var receiveFields = []string{"ack"}

func (a *api) receive(c *call) error {
	q := &c.query
	receive := broker.Receive{
		Topic:    c.path("topic"),
		Group:    c.path("group"),
		Limit:    q.count("limit", 1, broker.MaxLimit),
		MaxBytes: q.count("max_bytes", broker.DefaultMaxBytes, broker.MaxMaxBytes),
		Wait:     q.wait("wait"),
		Lease:    q.duration("lease", broker.MaxLease),
		Worker:   q.text("worker"),
	}
	err := a.readFields(c, receiveFields, func(d *decoder, _ string) (err error) {
		receive.Ack, err = decodeReceipts(d)
		return err
	})
	if err != nil {
		return err
	}
	got, err := a.Broker.Receive(c.r.Context(), receive)
	if err != nil {
		return err
	}
	defer got.Release()
	if err := c.lapsed(); err != nil {
		return err
	}

	e := newEncoder(c)
	defer e.release()
	e.messagesWith(`{"messages":`, receive.Topic, got.Messages, func(i int) {
		lease := &got.Leases[i]
		e.text(`,"receipt":`, lease.Receipt)
		e.number(`,"attempt":`, uint64(lease.Attempt))
		e.time(`,"lease_until":`, lease.Until)
	})
	e.texts(`,"stale":`, got.Stale)
	if got.Limited != "" {
		e.text(`,"limited":`, got.Limited)
	}
	e.raw("}")
	e.finish()
	return nil
}
