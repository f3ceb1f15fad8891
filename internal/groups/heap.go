package groups

// dueHeap is a container/heap of entries: the soonest due first, and among
// those the lowest offset.
type dueHeap []*entry

func (h dueHeap) Len() int { return len(h) }

func (h dueHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	switch {
	case a.due != b.due:
		return a.due < b.due
	case a.place.Offset() != b.place.Offset():
		return a.place.Offset() < b.place.Offset()
	default:
		return a.place < b.place
	}
}

func (h dueHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *dueHeap) Push(x any) {
	e, _ := x.(*entry)
	e.index, *h = len(*h), append(*h, e)
}

func (h *dueHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], e.index = nil, -1
	*h = (*h)[:last]
	return e
}
