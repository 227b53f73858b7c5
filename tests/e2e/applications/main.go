// Usage: main PORT LOG_PORT. Build it together with conf/middleware/pinbad.go.
package main

import (
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

func application(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/fail":
		panic("failed")
	case r.URL.Path == "/missing":
		http.NotFound(w, r)
	case strings.HasPrefix(r.URL.Path, "/cart"):
		LineOf(r).Route = "/cart"
		defer LineOf(r).Timer(map[string]string{"group": "db"})()
		time.Sleep(30 * time.Millisecond)
	}
}

func main() {
	sender, err := net.Dial("udp", "127.0.0.1:"+os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], Report(sender, http.HandlerFunc(application))))
}
