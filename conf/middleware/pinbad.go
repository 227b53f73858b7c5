// Reports each request of a Go server to pinbad, which needs access_log_port = 30003.
//
//	sender, err := net.Dial("udp", "127.0.0.1:30003")
//	http.ListenAndServe(":8080", Report(sender, mux))
//
//	LineOf(r).Route = "/cart" // In a handler. Both are optional.
//	defer LineOf(r).Timer(map[string]string{"group": "db"})()
package main

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// Line gathers what is reported of one request.
type Line struct {
	http.ResponseWriter
	Route  string
	status int
	mutex  sync.Mutex // Guards timers.
	timers []map[string]any
}

type lineKey struct{}

func LineOf(r *http.Request) *Line          { return r.Context().Value(lineKey{}).(*Line) }
func (l *Line) WriteHeader(status int)      { l.status = status; l.ResponseWriter.WriteHeader(status) }
func (l *Line) Unwrap() http.ResponseWriter { return l.ResponseWriter } // For http.ResponseController.

// Timer starts a timer, and returns the function that stops it.
func (l *Line) Timer(tags map[string]string) func() {
	began := time.Now()
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.timers = append(l.timers, map[string]any{"tags": tags, "time": time.Since(began).Seconds()})
	}
}

func Report(sender net.Conn, next http.Handler) http.Handler {
	host, _ := os.Hostname()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, line, status := time.Now(), &Line{ResponseWriter: w, status: 200}, 500 // A panic leaves it at 500.
		defer func() {
			line.mutex.Lock()
			defer line.mutex.Unlock()
			// Errors are ignored: statistics must never fail a request.
			_ = json.NewEncoder(sender).Encode(map[string]any{"host": host, "route": line.Route, "uri": r.RequestURI,
				"method": r.Method, "status": status, "time": time.Since(began).Seconds(), "timers": line.timers})
		}()
		next.ServeHTTP(line, r.WithContext(context.WithValue(r.Context(), lineKey{}, line)))
		status = line.status
	})
}
