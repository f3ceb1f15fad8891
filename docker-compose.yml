x-node: &node
  profiles: [cluster]
  build: .
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 1m

x-cluster: &cluster
  KEELMQ_PEERS: 1=node1:9090,2=node2:9090,3=node3:9090
  KEELMQ_PEER_ADDR: ":9090"
  KEELMQ_CLUSTER_SECRET: ${KEELMQ_CLUSTER_SECRET:-} # the nodes refuse to start without one
  KEELMQ_ALLOW_ANONYMOUS: "true"
  KEELMQ_ADMIN_TOKEN: ${KEELMQ_ADMIN_TOKEN:-}

services:
  keelmq:
    build: .
    ports:
      # Without an admin token the broker is open, so its port stays on this machine.
      - "127.0.0.1:8080:8080"
    environment:
      KEELMQ_ALLOW_ANONYMOUS: "true" # has no effect once there is a token
      KEELMQ_ADMIN_TOKEN: ${KEELMQ_ADMIN_TOKEN:-}
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 1m # for the final flush and checkpoint

  # Three nodes: docker compose --profile cluster up node1 node2 node3
  node1:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["node1:/data"]
    environment:
      <<: *cluster
      KEELMQ_NODE_ID: "1"
  node2:
    <<: *node
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["node2:/data"]
    environment:
      <<: *cluster
      KEELMQ_NODE_ID: "2"
  node3:
    <<: *node
    ports: ["127.0.0.1:8083:8080"]
    volumes: ["node3:/data"]
    environment:
      <<: *cluster
      KEELMQ_NODE_ID: "3"

volumes:
  data:
  node1:
  node2:
  node3:
