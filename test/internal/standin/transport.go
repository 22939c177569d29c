package standin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"time"
)

// Client returns a client that reaches the cloud in memory.
func (c *Cloud) Client() *http.Client { return &http.Client{Transport: c} }

// RoundTrip serves a request without a socket, whatever host it names.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	x, err := c.receive(r, r.URL.Scheme+"://"+r.URL.Host)
	if err != nil {
		return nil, err
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	var answer reply
	select {
	case answer = <-x.start():
	case <-r.Context().Done():
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if answer.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	response := &http.Response{
		Status:        fmt.Sprint(answer.status, " ", http.StatusText(answer.status)),
		StatusCode:    answer.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{},
		Body:          io.NopCloser(answer.body),
		ContentLength: -1,
		Request:       r,
	}
	maps.Copy(response.Header, answer.header)
	return response, nil
}

// ServeHTTP serves Keystone and Nova. The catalog points at the host that the client used.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "http://" + r.Host
	if r.TLS != nil {
		origin = "https://" + r.Host
	}
	x, err := c.receive(r, origin)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	answer := <-x.start()
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = io.Copy(w, answer.body) // fails only when the client has gone
}

// URL returns the cloud's scheme and host, which Listen and ListenTLS change.
func (c *Cloud) URL() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.url
}

// Listen serves plain HTTP on an address such as "127.0.0.1:0", until Close.
// Credentials taken afterwards point there.
func (c *Cloud) Listen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	c.serveOn(listener, "http")
	return nil
}

// ListenTLS is Listen with a certificate that only CAPEM vouches for.
func (c *Cloud) ListenTLS(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	certificate, err := selfSigned(listener.Addr().(*net.TCPAddr).IP)
	if err != nil {
		_ = listener.Close()
		return err
	}
	c.locked(func() {
		c.caPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	})
	c.serveOn(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https")
	return nil
}

// CAPEM returns the CA certificate of ListenTLS.
func (c *Cloud) CAPEM() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.caPEM
}

func (c *Cloud) serveOn(listener net.Listener, scheme string) {
	// Tests fail handshakes on purpose, so the server's complaints are noise.
	server := &http.Server{Handler: c, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	c.locked(func() {
		c.url = scheme + "://" + listener.Addr().String()
		c.stops = append(c.stops, func() { _ = server.Close() })
	})
	if !c.spawn(func() { _ = server.Serve(listener) }) {
		_ = listener.Close()
	}
}

func selfSigned(ip net.IP) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "OpenStack stand-in"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 1, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
		IPAddresses:           []net.IP{ip},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
