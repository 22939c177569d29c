// Package controlplane runs a throwaway etcd and kube-apiserver, with RBAC on.
// There is no controller manager, scheduler or kubelet: objects are stored and
// served, and nothing acts on them.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"landb-alias-agent/test/internal/controlplane/child"
)

const (
	startTimeout = 2 * time.Minute

	// Unix sockets in the control plane's folder: no port to compete for, and
	// none for other users to reach. etcd wants their names to look like host:port.
	etcdClientSocket = "client:0"
	etcdPeerSocket   = "peer:0"
)

var errPortTaken = errors.New("port taken")

// Options are the choices that Start offers. The zero value is usable.
type Options struct {
	// Audit records what service accounts ask of the API server; see Requests.
	Audit bool
}

// ControlPlane is a running etcd and kube-apiserver.
type ControlPlane struct {
	// Config, Client and Dynamic act as cluster admin, with no rate limit.
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Kubeconfig is the path of the admin's kubeconfig.
	Kubeconfig string

	options         Options
	programs, dir   string
	port            string
	etcd, apiServer *child.Process
}

// Start returns once the API server is ready. ctx bounds only the start; the
// programs run until Stop, or until this process ends.
func Start(ctx context.Context, options Options) (_ *ControlPlane, err error) {
	programs, err := Programs(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "landb-control-plane-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{options: options, programs: programs, dir: dir, Kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()

	token := rand.Text()
	cert, err := c.writeConfiguration(token)
	if err != nil {
		return nil, err
	}
	if err := c.startEtcd(ctx); err != nil {
		return nil, err
	}
	// The API server cannot pick its own port, and another process may take ours first.
	for range 3 {
		if err = c.choosePort(cert, token); err != nil {
			return nil, err
		}
		if err = c.StartAPIServer(ctx); !errors.Is(err, errPortTaken) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Stop kills both programs and removes their data.
func (c *ControlPlane) Stop() {
	c.StopAPIServer()
	if c.etcd != nil {
		c.etcd.Kill()
	}
	_ = os.RemoveAll(c.dir)
}

// StopAPIServer begins an outage, which StartAPIServer ends.
func (c *ControlPlane) StopAPIServer() {
	if c.apiServer != nil {
		c.apiServer.Kill()
		c.apiServer = nil
	}
}

// StartAPIServer brings the API server back at its address, with its data. It
// does nothing while the server runs.
func (c *ControlPlane) StartAPIServer(ctx context.Context) (err error) {
	if c.apiServer != nil {
		return nil
	}
	args := []string{
		"--etcd-servers=unix://" + etcdClientSocket,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + c.port,
		"--endpoint-reconciler-type=none", // it rejects a loopback address
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile, "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile,
	}
	if c.options.Audit {
		args = append(args, "--audit-policy-file="+auditPolicyFile, "--audit-log-path="+auditLogFile, "--audit-log-maxsize=10000")
	}
	c.apiServer, err = c.run(ctx, "kube-apiserver", args, func(ctx context.Context) error {
		if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
			if _, err := c.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (c *ControlPlane) startEtcd(ctx context.Context) (err error) {
	client, peer := "unix://"+etcdClientSocket, "unix://"+etcdPeerSocket
	c.etcd, err = c.run(ctx, "etcd", []string{
		"--data-dir=" + etcdData, "--unsafe-no-fsync", "--logger=zap",
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		"--heartbeat-interval=20", "--election-timeout=200",
	}, func(context.Context) error {
		_, err := os.Stat(filepath.Join(c.dir, etcdClientSocket))
		return err
	})
	return err
}

func (c *ControlPlane) choosePort(cert []byte, token string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	if _, c.port, err = net.SplitHostPort(listener.Addr().String()); err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + listener.Addr().String(),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: cert},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{}, // deprecated forms are used on purpose
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	return c.WriteKubeconfig(c.Kubeconfig, token)
}

// run starts one of the programs and waits until ready returns nil.
func (c *ControlPlane) run(ctx context.Context, name string, args []string, ready func(context.Context) error) (*child.Process, error) {
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.programs, name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, log, log
	cmd.Env = []string{"GOGC=400"} // memory is cheaper here than the time spent collecting it
	process, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for err = ready(ctx); err != nil; err = ready(ctx) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-process.Done():
			err = fmt.Errorf("it ended: %s", cmd.ProcessState)
		case <-ctx.Done():
			process.Kill()
		}
		lines := tail(log.Name())
		if strings.Contains(lines, "address already in use") {
			err = errPortTaken
		}
		return nil, fmt.Errorf("%s did not become ready: %w\n%s", name, err, lines)
	}
	return process, nil
}

func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(text), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
