package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServesWhatItsFilesDescribe(t *testing.T) {
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- run(ctx, []string{"--dir", dir, "node-1", "node-2"}, out)
		_ = out.Close()
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(<-done)
	}
	authURL := strings.TrimSpace(strings.TrimPrefix(line, "serving "))

	for file, want := range map[string]string{"cloud.conf": authURL, "servers": "\nnode-2 "} {
		if text, err := os.ReadFile(filepath.Join(dir, file)); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q: %v", file, want, err)
		}
	}
	origin := strings.TrimSuffix(authURL, "/identity/v3")
	for url, want := range map[string]string{authURL: "v3.14", origin + "/metadata/node-2": "{}", origin + "/writes": "0\n"} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
			t.Errorf("%s: got %d %s", url, response.StatusCode, body)
		}
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
