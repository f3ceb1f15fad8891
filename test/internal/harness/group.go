package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Group is the client of one consumer group.
type Group struct {
	client *Client
	path   string
}

// Lease is a received message, without its body.
type Lease struct {
	Place
	Key     string    `json:"key"`
	Receipt string    `json:"receipt"`
	Attempt int       `json:"attempt"`
	Until   time.Time `json:"lease_until"`
}

// Lag is a group's messages by state.
type Lag struct {
	Ready    int `json:"ready"`
	Leased   int `json:"leased"`
	Retrying int `json:"retrying"`
	Dead     int `json:"dead"`
}

// Group returns the client of a group, which need not exist yet.
func (c *Client) Group(topic, name string) Group {
	return Group{c, "/v1/topics/" + topic + "/groups/" + name}
}

// Put creates the group or changes it. The settings are JSON.
func (g Group) Put(settings string) error {
	_, err := g.client.Do(http.MethodPut, g.path, []byte(settings), http.StatusOK)
	return err
}

// Lag counts the group's messages.
func (g Group) Lag() (Lag, error) {
	return call[Lag](g.client, http.MethodGet, g.path, nil, http.StatusOK)
}

// Receive takes up to limit messages.
func (g Group) Receive(limit int, wait time.Duration) ([]Lease, error) {
	reply, err := call[struct {
		Messages []Lease `json:"messages"`
	}](g.client, http.MethodPost, fmt.Sprintf("%s/receive?limit=%d&wait=%s", g.path, limit, wait), nil, http.StatusOK)
	return reply.Messages, err
}

// Settle sends "ack" or "nack", and returns the receipts that were stale.
func (g Group) Settle(verb string, receipts []string) (stale []string, err error) {
	body, err := json.Marshal(map[string][]string{"receipts": receipts})
	if err != nil {
		return nil, err
	}
	reply, err := call[struct {
		Stale []string `json:"stale"`
	}](g.client, http.MethodPost, g.path+"/"+verb, body, http.StatusOK)
	return reply.Stale, err
}

// Seek moves the group to "earliest" or "latest".
func (g Group) Seek(to string) error {
	_, err := g.client.Do(http.MethodPost, g.path+"/seek", fmt.Appendf(nil, `{"to":%q}`, to), http.StatusOK)
	return err
}

// Dead returns the places of all dead letters.
func (g Group) Dead() (map[Place]bool, error) {
	dead := map[Place]bool{}
	for cursor := ""; ; {
		page, err := call[struct {
			Messages   []Place `json:"messages"`
			NextCursor string  `json:"next_cursor"`
		}](g.client, http.MethodGet, g.path+"/dead?cursor="+cursor, nil, http.StatusOK)
		for _, place := range page.Messages {
			dead[place] = true
		}
		if cursor = page.NextCursor; cursor == "" {
			return dead, err
		}
	}
}
