package main

import (
	"context"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"path/filepath"
)

// clusterVariable says which cluster a shell's commands are for.
const clusterVariable = "PLAYGROUND_CLUSTER"

// Request is one run of the command playground.
type Request struct {
	Cluster string
	Args    []string
}

// Remote carries a Request from a shell to the running playground.
type Remote func(Request) (output string, err error)

// Do has the form that net/rpc wants.
func (r Remote) Do(request Request, output *string) (err error) {
	*output, err = r(request)
	return err
}

// listen installs the command playground in p.dir, and serves it until ctx ends.
func (p *playground) listen(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	socket := filepath.Join(p.dir, "socket")
	script := fmt.Sprintf("#!/bin/sh\nexec %s -send %s -- \"$@\"\n", quote(self), quote(socket))
	if err := os.WriteFile(filepath.Join(p.dir, "playground"), []byte(script), 0o700); err != nil {
		return err
	}
	server := rpc.NewServer()
	if err := server.Register(Remote(func(r Request) (string, error) { return p.do(ctx, r) })); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return nil
}

func send(socket string, args []string) error {
	client, err := rpc.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer client.Close()
	var output string
	err = client.Call("Remote.Do", Request{os.Getenv(clusterVariable), args}, &output)
	fmt.Print(output)
	return err
}
