// Package landb reads and writes the server metadata that LANDB turns into DNS
// records and firewall sets. It does no I/O.
package landb

// Metadata is a Nova server's whole metadata, other owners' keys included.
type Metadata map[string]string
