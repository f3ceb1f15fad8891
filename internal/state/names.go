package state

import "slices"

// nameSet is a set of names in order, so that a list finds its page by bisection.
type nameSet []string

func (n *nameSet) add(name string) {
	if i, found := slices.BinarySearch(*n, name); !found {
		*n = slices.Insert(*n, i, name)
	}
}

func (n *nameSet) remove(name string) {
	if i, found := slices.BinarySearch(*n, name); found {
		*n = slices.Delete(*n, i, i+1)
	}
}
