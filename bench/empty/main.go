// Empty serves the publish route with a chi handler that stores nothing: the
// most that any broker on net/http could do.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/go-chi/chi/v5"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: empty ADDR")
	}
	mux := chi.NewRouter()
	mux.Post("/v1/topics/{topic}/messages", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusCreated)
	})
	server := http.Server{Addr: os.Args[1], Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
