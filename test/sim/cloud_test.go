package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

const (
	novaLatency = 300 * time.Millisecond
	slowestRead = 20 * time.Second
	// latest is how long after it was sent a write can land.
	latest = 90 * time.Second
)

var (
	errOutage  = &nova.Error{Kind: nova.Outage, Err: errors.New("no answer")}
	errLimited = &nova.Error{Kind: nova.Outage, Err: errors.New("429"), RetryAfter: 20 * time.Second}
	errLocked  = &nova.Error{Kind: nova.Outage, Err: errors.New("409, the server is locked")}
	errRefused = &nova.Error{Kind: nova.Refused, Err: errors.New("500")}
	errGone    = &nova.Error{Kind: nova.Gone, Err: errors.New("404, the server is gone")}
	errQuota   = &nova.Error{Kind: nova.OverQuota, Err: errors.New("403, over quota")}
)

// cloud is Nova and LANDB by the stand-in's rules, less the HTTP that would
// make ten thousand runs too slow.
type cloud struct {
	servers           []*server
	quota             int
	refusesDuplicates bool
	refused           map[string]bool
	// down, if set, is the answer to every call.
	down error
}

type server struct {
	id       nova.ServerID
	name     string
	metadata landb.Metadata
	// listed is what LANDB has, which follows the requests and not the metadata.
	listed                   map[entry]bool
	foreign, locked, deleted bool
	// writes counts the changes, and marked is set once one has carried the cluster's mark.
	writes int
	marked bool
	// crossed is set once two writes have crossed on the server.
	crossed bool
	// surplus is set if the last alias POST left keys to be deleted.
	surplus bool
	// posted is what that POST listed.
	posted map[entry]bool
	// strays are the numbers that the server carries without a claim, and the limit that let each in.
	strays map[int]tally
	// lost has each name's last leaving, and turns how often it has come or gone since the cluster came to rest.
	lost  map[string]loss
	turns map[string]int
	// lastShared is when its own agent last took a shared name from it.
	lastShared time.Time
	// These are by service: what was there before the installation, what a person has approved
	// the removal of, when a hold last showed each, and how each came.
	byHand, approved map[string]bool
	held             map[string]time.Time
	added            map[string]addition
}

func (c *cloud) add(name string) *server {
	s := &server{
		id: nova.ServerID(fmt.Sprint("s", len(c.servers))), name: name,
		metadata: landb.Metadata{"landb-description": name}, strays: map[int]tally{}, lost: map[string]loss{}, turns: map[string]int{},
		byHand: map[string]bool{}, approved: map[string]bool{}, held: map[string]time.Time{}, added: map[string]addition{},
	}
	c.servers = append(c.servers, s)
	return s
}

func (c *cloud) server(id nova.ServerID) *server {
	return c.servers[slices.IndexFunc(c.servers, func(s *server) bool { return s.id == id })]
}

// has reports whether the metadata has a name, under whatever number.
func (s *server) has(name string) bool {
	for key, value := range s.metadata {
		if isAliasKey(key) && strings.Contains(value, name) && slices.ContainsFunc(split(value), func(text string) bool { return parseEntry(text).name == name }) {
			return true
		}
	}
	return false
}

func (s *server) delete() {
	for e := range s.listed {
		s.lost[e.name] = loss{at: time.Now()}
	}
	s.deleted, s.metadata, s.listed = true, nil, nil
}

// handSet changes the metadata behind everyone's back.
func (s *server) handSet(keys landb.Metadata) {
	s.metadata = merged(s.metadata, keys)
	s.listed = entriesOf(s.metadata)
	s.writes++
}

func merged(metadata, keys landb.Metadata) landb.Metadata {
	result := landb.Metadata{}
	maps.Copy(result, metadata)
	maps.Copy(result, keys)
	return result
}

func isAliasKey(key string) bool { return strings.HasPrefix(key, aliasKey) }

func entriesOf(metadata map[string]string) map[entry]bool {
	entries := map[entry]bool{}
	for key, value := range metadata {
		if isAliasKey(key) {
			for text := range strings.SplitSeq(value, ",") {
				entries[parseEntry(text)] = true
			}
		}
	}
	return entries
}

// holders returns the servers other than s on which LANDB has the entry.
func (c *cloud) holders(s *server, e entry) []*server {
	var holders []*server
	for _, other := range c.servers {
		if other != s && other.listed[e] {
			holders = append(holders, other)
		}
	}
	return holders
}

func (c *cloud) refuses(s *server, e entry) bool {
	return !s.listed[e] && (e.name == "" || c.refused[e.name] || c.refusesDuplicates && len(c.holders(s, e)) > 0)
}

// client is one actor's way to the cloud. Its exported methods take the world's lock.
type client struct {
	*simulation
	actor *actor
	// known is each server as the actor has reason to think it is.
	known map[nova.ServerID]reading
}

type reading struct {
	metadata landb.Metadata
	writes   int
}

func (c *client) read(ctx context.Context, what string, answer func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d := c.dice(c.actor.name, what)
	time.Sleep(d.upTo(novaLatency))
	var err error
	delay := d.upTo(novaLatency)
	c.do(func() {
		switch luck := d.Float64(); {
		case c.cloud.down != nil:
			err = c.cloud.down
		case luck < c.weather.nova/2:
			err = pick(d, errOutage, errOutage, errLimited)
			c.counts[failedRead]++
		case luck < c.weather.nova:
			err, delay = answer(), d.upTo(slowestRead)
			c.counts[slowRead]++
		default:
			err = answer()
		}
	})
	backoff.Sleep(ctx, delay)
	c.do(func() { c.actor.mayCrash(d) })
	return errors.Join(ctx.Err(), err)
}

func (c *client) Metadata(ctx context.Context, id nova.ServerID) (landb.Metadata, error) {
	var metadata landb.Metadata
	err := c.read(ctx, "read "+string(id), func() error {
		s := c.cloud.server(id)
		if s.deleted {
			return errGone
		}
		metadata, c.known[id] = maps.Clone(s.metadata), reading{s.metadata, s.writes}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return metadata, nil
}

func (c *client) list(ctx context.Context, what string) ([]nova.Server, error) {
	var servers []nova.Server
	err := c.read(ctx, what, func() error {
		for _, s := range c.cloud.servers {
			if !s.deleted {
				servers = append(servers, nova.Server{ID: s.id, Name: s.name, Metadata: maps.Clone(s.metadata)})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return servers, nil
}

func (c *client) List(ctx context.Context, _ func(int)) ([]nova.Server, error) {
	return c.list(ctx, "list servers")
}

func (c *client) Find(ctx context.Context, l nova.Locator) (nova.ServerID, error) {
	if id, given := l.ID(); given {
		return id, nil
	}
	servers, err := c.list(ctx, "find "+l.NodeName)
	if err != nil {
		return "", err
	}
	s, err := l.Among(servers)
	return s.ID, err
}

func (c *client) Quota(ctx context.Context) (quota int, err error) {
	err = c.read(ctx, "read quota", func() error { quota = c.cloud.quota; return nil })
	return quota, err
}

func (*client) Reload(context.Context) {}

func (c *client) Update(ctx context.Context, id nova.ServerID, keys landb.Metadata) (landb.Metadata, error) {
	w := &write{client: c, post: maps.Clone(keys)}
	if err := w.send(ctx, id); err != nil {
		return nil, err
	}
	return maps.Clone(w.result), nil
}

func (c *client) Delete(ctx context.Context, id nova.ServerID, key string) error {
	return (&write{client: c, key: key}).send(ctx, id)
}
