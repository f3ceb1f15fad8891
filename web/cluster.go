package web

import (
	"net/http"

	"github.com/keelmq/keelmq/internal/cluster"
)

// clusterView is the cluster as this node sees it. On a single node it has no nodes.
type clusterView struct{ cluster.Status }

func (c *console) clusterRoutes() []route {
	return []route{{"GET /admin/cluster", operator, c.showCluster}}
}

func (c *console) showCluster(w http.ResponseWriter, r *http.Request) error {
	var v clusterView
	if c.node != nil {
		v.Status = c.node.Status(r.Context())
	}
	reply(w, r, http.StatusOK, clusterPage(newFrame(r, "Cluster", "cluster"), v), clusterLive(v))
	return nil
}

// behind counts the records that another node has dispatched and this one has not.
func (v clusterView) behind(n cluster.NodeStatus) (records uint64) {
	for _, other := range v.Nodes {
		records = max(records, other.DispatchedIndex-min(other.DispatchedIndex, n.DispatchedIndex))
	}
	return records
}

// spare returns how many more voters may fail. Below 0 no majority is sound.
func (v clusterView) spare() int {
	voters, sound := 0, 0
	for _, n := range v.Nodes {
		if n.Voter {
			voters++
		}
		if n.Voter && n.Error == "" {
			sound++
		}
	}
	return sound - (voters/2 + 1)
}
