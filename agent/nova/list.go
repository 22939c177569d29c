package nova

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

const maxServers = 50_000

// List returns the project's servers with their metadata. Nova leaves out a
// cell that is slow to answer, so a server that is missing may not be gone.
// After each page it calls progress, unless nil, with the count so far.
func (c *Client) List(ctx context.Context, progress func(servers int)) ([]Server, error) {
	return c.list(ctx, listServers, servers.List, "", progress)
}

type listFunc func(*gophercloud.ServiceClient, servers.ListOptsBuilder) pagination.Pager

func (c *Client) list(ctx context.Context, op operation, list listFunc, name string, progress func(int)) ([]Server, error) {
	var found []Server
	seen := map[ServerID]bool{}
	x := c.exchange(op, "")
	add := func(ctx context.Context, p pagination.Page) (more bool, _ error) {
		page, before := p.(*serverPage), len(found)
		for _, s := range page.reply.Servers {
			if !isID(string(s.ID)) || op == listServers && s.Metadata == nil {
				return false, errors.New("the reply has a server without its id or metadata")
			}
			if s.ID = ServerID(strings.ToLower(string(s.ID))); !seen[s.ID] {
				seen[s.ID] = true
				found = append(found, s)
			}
		}
		if progress != nil {
			progress(len(found))
		}
		switch {
		case !slices.ContainsFunc(page.reply.Links, func(l gophercloud.Link) bool { return l.Rel == "next" }):
			return false, nil
		case len(found) == before:
			return false, errors.New("the pages do not advance")
		case len(found) > maxServers:
			return false, fmt.Errorf("the project has more than %d servers", maxServers)
		}
		return true, x.record(ctx, nil) // run records the last page
	}
	err := x.run(ctx, func(compute *gophercloud.ServiceClient) error {
		return list(compute, servers.ListOpts{Name: name, Limit: 1000}).WithPageCreator(newServerPage).EachPage(ctx, add)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// A serverPage takes the place of servers.ServerPage, which reads a reply with
// no list as the end, and follows a link that could send the token anywhere.
type serverPage struct {
	pagination.MarkerPageBase
	reply struct {
		Servers []Server
		Links   []gophercloud.Link `json:"servers_links"`
	}
}

func newServerPage(r pagination.PageResult) pagination.Page {
	p := &serverPage{}
	p.PageResult, p.Owner = r, p
	body, _ := r.Body.([]byte)
	if p.Err = json.Unmarshal(body, &p.reply); p.Err == nil && p.reply.Servers == nil {
		p.Err = errors.New("the reply has no list of servers")
	}
	return p
}

// IsEmpty is never true, since only the lack of a next link ends the list.
func (p *serverPage) IsEmpty() (bool, error) { return false, p.Err }

// LastMarker is asked only of a page that had a server.
func (p *serverPage) LastMarker() (string, error) {
	return string(p.reply.Servers[len(p.reply.Servers)-1].ID), nil
}
