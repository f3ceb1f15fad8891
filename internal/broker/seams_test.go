package broker

// HoldWakeUps stops dispatch at its next record, between applying it and
// moving the dispatched position: just where it wakes readers.
func (b *Broker) HoldWakeUps() (release func()) {
	b.machine.watchers.mu.Lock()
	return b.machine.watchers.mu.Unlock
}

// SnapshotSize returns the size of the encoded state.
func (b *Broker) SnapshotSize() int {
	data, _ := b.machine.Encode()
	return len(data)
}
