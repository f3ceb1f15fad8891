# Prometheus alert rules for a cluster, beside alerts.yml. They take the nodes of one scrape job for one cluster.
groups:
  - name: keelmq-cluster
    rules:
      - alert: KeelMQNoLeader
        expr: keelmq_cluster_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.instance }} knows no leader, so it refuses requests. It is cut off, or a majority is down.

      - alert: KeelMQNodeFaulty
        expr: keelmq_cluster_node_faulty == 1
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.instance }} is damaged or has left its cluster. keelmq cluster says why; replace the node.

      # Against the past, since nodes are scraped at different moments and so always differ under load.
      - alert: KeelMQNodeBehind
        expr: >
          keelmq_cluster_index{stage="dispatched"}
          < on (job) group_left max by (job) (keelmq_cluster_index{stage="dispatched"} offset 5m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.instance }} is over 5 minutes behind the others. Look at its disk and its link.
