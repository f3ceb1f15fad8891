package metrics

import "github.com/keelmq/keelmq/internal/cluster"

// Watch adds what a node knows of its cluster. It asks no peer: each is scraped itself.
func (m *Metrics) Watch(node *cluster.Node) {
	m.registry.MustRegister(collector(func(out sink) {
		s := node.Self()
		out.gauge("cluster_has_leader", "1 while this node knows a leader.", oneIf(s.LeaderID != 0))
		out.gauge("cluster_is_leader", "1 while this node leads.", oneIf(s.LeaderID == s.ID))
		out.gauge("cluster_node_faulty", "1 if this node has met damage in its log, or a fault has made it leave its cluster.", oneIf(s.Error != ""))
		out.gauge("cluster_term", "The Raft term. It rises with each election.", float64(s.Term))
		index := out.gauges("cluster_index", "The last record that each stage has reached; comparable between nodes.", "stage")
		index(float64(s.LastIndex), "wrote")
		index(float64(s.DispatchedIndex), "dispatched")
	}))
}
