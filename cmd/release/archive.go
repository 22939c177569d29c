package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// epoch stands for every time, so that a build does not depend on when it ran.
var epoch = time.Unix(0, 0).UTC()

// file is a folder if its name ends in a slash.
type file struct {
	name    string
	mode    int64
	content []byte
}

// archive returns a tar.gz of the files, in their order and owned by root.
func archive(files []file) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	writer := tar.NewWriter(compressed)
	for _, f := range files {
		if err := writer.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: epoch}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), compressed.Close())
	return out.Bytes(), err
}
