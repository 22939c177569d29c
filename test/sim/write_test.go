package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// write is one POST, or the deletion of one key.
type write struct {
	*client
	server *server
	post   landb.Metadata
	key    string

	sent time.Time
	// basis and inputs are what the writer knew of the server and of the sources of names.
	basis  reading
	inputs state
	// abandoned is set once the writer has stopped waiting.
	abandoned bool
	result    landb.Metadata
}

func (w *write) String() string {
	what := "DELETE " + w.key
	if w.post != nil {
		what = fmt.Sprint("POST ", strings.TrimPrefix(fmt.Sprint(edited(w.post, ownerKey, nil)), "map"))
	}
	return fmt.Sprintf("%s on %s (sent at %.3f): %s", w.actor.name, w.server.id, w.sent.Sub(w.began).Seconds(), what)
}

func (w *write) send(ctx context.Context, id nova.ServerID) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d := w.dice(w.actor.name, "write", string(id))
	var (
		fault error
		lands = true
		// delay passes before the write reaches Nova, and patience before the writer gives up.
		delay, patience = d.upTo(novaLatency), time.Minute
	)
	w.do(func() {
		w.server, w.sent, w.basis = w.cloud.server(id), time.Now(), w.known[id]
		w.inputs = w.actor.saw
		w.judgeSent()
		if w.cloud.down != nil {
			fault, lands = w.cloud.down, false
		} else if d.chance(w.weather.nova) {
			kind := pick(d, failedWrite, appliedWithError, slowWrite, lateWrite)
			w.counts[kind]++
			switch kind {
			case failedWrite:
				fault, lands = pick(d, errOutage, errRefused, errLimited), false
			case appliedWithError:
				fault = pick(d, errOutage, errRefused)
			case slowWrite:
				delay = d.upTo(20 * time.Second)
			default:
				delay = time.Second + d.upTo(latest-2*time.Second)
				patience = d.upTo(min(delay, time.Minute))
			}
		}
	})
	landed := make(chan error, 1)
	work, answer := d.upTo(novaLatency), d.upTo(novaLatency)
	w.running.Go(func() {
		var err error
		if time.Sleep(delay); lands {
			err = w.land(work)
		}
		time.Sleep(answer)
		landed <- err
	})
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	var err error
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-timeout.C:
		err = errOutage
	case err = <-landed:
	}
	if err == nil {
		err = fault
	}
	w.do(func() {
		if w.abandoned = true; err != nil && ctx.Err() == nil {
			w.logf("%s is answered: %v", w, err)
		}
		w.actor.mayCrash(d)
	})
	return err
}

// land merges a POST first and saves it later, which is how Nova loses updates.
func (w *write) land(work time.Duration) (err error) {
	s := w.server
	w.do(func() {
		switch w.result = merged(s.metadata, w.post); {
		case s.locked:
			err = errLocked
		case w.post != nil && len(w.result) > w.cloud.quota:
			err = errQuota
		}
	})
	if err == nil {
		time.Sleep(work)
		w.do(func() { err = w.save() })
	}
	return err
}

func (w *write) save() error {
	s := w.server
	if s.deleted {
		return errGone
	}
	if slices.Contains(split(w.post[setKey]), refusedSet) {
		w.counts[refusal]++
		w.lastRefusal = time.Now()
		return errRefused
	}
	listed := s.listed
	if posted := entriesOf(w.post); len(posted) > 0 {
		listed = posted
		w.judgeDuplicates(listed)
		for e := range listed {
			if w.cloud.refuses(s, e) {
				w.counts[refusal]++
				w.lastRefusal = time.Now()
				return errRefused
			}
		}
	} else if w.post == nil {
		w.result = edited(s.metadata, w.key, nil)
		if _, existed := s.metadata[w.key]; existed && w.key == aliasKey {
			listed = nil
		} else if existed && isAliasKey(w.key) {
			listed = entriesOf(w.result)
			maps.DeleteFunc(listed, func(e entry, _ bool) bool { return w.cloud.refuses(s, e) })
		}
	}
	w.logf("%s lands", w)
	w.judgeLanded(listed)
	if known := w.known[s.id]; !w.abandoned && known.writes == s.writes {
		w.known[s.id] = reading{w.result, s.writes + 1}
	} else if !w.abandoned {
		w.known[s.id] = reading{edited(merged(known.metadata, w.post), w.key, nil), known.writes}
	}
	s.metadata, s.listed, s.writes = w.result, listed, s.writes+1
	s.marked = s.marked || w.post[ownerKey] != ""
	w.lastWrite = time.Now()
	w.counts[landedWrite]++
	return nil
}
