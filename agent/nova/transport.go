package nova

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"time"
)

// tlsSettings holds the contents of files, not their names, so that a replaced
// file counts as changed credentials.
type tlsSettings struct {
	ca, cert, key string // PEM; each may be empty
	insecure      bool
}

func (t tlsSettings) config(src source) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: t.insecure} //nolint:gosec // Only if the credentials say so.
	if t.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.ca)) {
			return nil, fmt.Errorf("%s holds no certificate: name a bundle in PEM format", src.spell("cacert"))
		}
	}
	if t.cert != "" || t.key != "" {
		pair, err := tls.X509KeyPair([]byte(t.cert), []byte(t.key))
		if err != nil {
			return nil, fmt.Errorf("%s and %s must name a certificate and its key, in PEM format", src.spell("cert"), src.spell("key"))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    requestTimeout,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: maxReply,
		// With its own TLS settings a Transport speaks HTTP/1.1, where a call that
		// hangs shares its connection with no other, and closes it on time-out.
	}
}
