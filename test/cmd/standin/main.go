// Command standin serves the OpenStack stand-in to a real cluster.
//
//	standin --listen HOST:PORT --dir DIR SERVER...
//
// It writes these files into DIR, and runs until it is interrupted:
//
//	servers     one "name id" line for each server
//	openrc      the five OS_* variables
//	clouds.yaml the entry "standin"
//	cloud.conf  a trust, as Magnum writes it; last, so wait for this one
//
// It prints a line for each write. GET /metadata/NAME gives a server's metadata
// as JSON and GET /writes the number of writes asked for, both without a token.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("standin", flag.ContinueOnError)
	listen := flags.String("listen", "127.0.0.1:0", "`HOST:PORT` to serve on, which the cluster must be able to reach")
	dir := flags.String("dir", "", "`folder` for the credentials and the list of servers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *dir == "" {
		return errors.New("--dir is required")
	}

	cloud := standin.New()
	defer cloud.Close()
	for _, name := range flags.Args() {
		if strings.HasPrefix(name, "-") {
			return fmt.Errorf("%q is no server name: flags come first", name)
		}
		cloud.AddServer(name)
	}
	cloud.Observe(func(w standin.Write) { _, _ = fmt.Fprintln(out, w.Server, w.Call.Method, w.After) })

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("--listen needs one address, as it goes into cloud.conf")
	}
	credentials := cloud.Credentials()
	credentials.AuthURL = strings.Replace(credentials.AuthURL, cloud.URL(), "http://"+listener.Addr().String(), 1)
	if err := writeFiles(*dir, credentials, cloud.Servers()); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(out, "serving", credentials.AuthURL)

	server := &http.Server{Handler: withInspection(cloud), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// withInspection lets a shell script see what the cloud holds.
func withInspection(cloud *standin.Cloud) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", cloud)
	mux.HandleFunc("GET /writes", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, len(cloud.Calls().Writes()))
	})
	mux.HandleFunc("GET /metadata/{name}", func(w http.ResponseWriter, r *http.Request) {
		for _, s := range cloud.Servers() {
			if s.Name == r.PathValue("name") {
				_ = json.NewEncoder(w).Encode(s.Metadata())
				return
			}
		}
		http.NotFound(w, r)
	})
	return mux
}

// writeFiles renames each file into place, so that none is seen half written.
func writeFiles(dir string, credentials standin.Credentials, servers []*standin.Server) error {
	var list strings.Builder
	for _, s := range servers {
		fmt.Fprintln(&list, s.Name, s.ID)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, file := range []struct{ name, text string }{
		{"servers", list.String()},
		{"openrc", "export " + strings.Join(credentials.Env(), "\nexport ") + "\n"},
		{"clouds.yaml", credentials.CloudsYAML()},
		{"cloud.conf", credentials.TrustCloudConf()},
	} {
		path := filepath.Join(dir, file.name)
		if err := os.WriteFile(path+".new", []byte(file.text), 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}
