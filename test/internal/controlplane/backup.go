package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

const (
	etcdData   = "etcd"
	etcdBackup = "etcd-backup"
)

// Backup copies etcd's data, for one call of Restore. etcd is frozen meanwhile, so no watch ends.
func (c *ControlPlane) Backup() error {
	c.etcd.Signal(syscall.SIGSTOP)
	defer c.etcd.Signal(syscall.SIGCONT)
	return os.CopyFS(filepath.Join(c.dir, etcdBackup), os.DirFS(filepath.Join(c.dir, etcdData)))
}

// Restore takes the cluster back to its backup, revision included. As Kubernetes
// prescribes, the API server is stopped first and started last.
func (c *ControlPlane) Restore(ctx context.Context) error {
	c.StopAPIServer()
	c.etcd.Kill()
	var errs []error
	for _, name := range []string{etcdData, etcdClientSocket, etcdPeerSocket} {
		errs = append(errs, os.RemoveAll(filepath.Join(c.dir, name)))
	}
	if err := errors.Join(append(errs, os.Rename(filepath.Join(c.dir, etcdBackup), filepath.Join(c.dir, etcdData)))...); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}
