package standin

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func (x *exchange) listServers(caller *account) reply {
	c, query := x.cloud, x.call.Query
	if query.Has("metadata") && caller == c.keystone.admin {
		return novaError(http.StatusBadRequest, "Invalid filter field: metadata.")
	}
	name, err := regexp.Compile("(?i)" + query.Get("name"))
	if err != nil {
		return novaError(http.StatusBadRequest, invalidInput("name", query.Get("name"), "It is not a 'regex'").Error())
	}
	limit := c.pageSize
	if query.Has("limit") {
		asked, err := strconv.Atoi(query.Get("limit"))
		if err != nil || asked < 0 {
			return novaError(http.StatusBadRequest, invalidInput("limit", query.Get("limit"), "It is not a count").Error())
		}
		if asked > 0 {
			limit = min(limit, asked)
		}
	}
	candidates := c.servers
	if marker := query.Get("marker"); marker != "" {
		i := slices.IndexFunc(candidates, func(s *Server) bool { return s.ID == marker && s.project == caller.project })
		if i < 0 {
			return novaError(http.StatusBadRequest, "marker ["+marker+"] not found")
		}
		candidates = candidates[:i]
	}

	page := []object{}
	for _, s := range slices.Backward(candidates) {
		if x.call.Region != Region || s.project != caller.project || s.deleted || s.state == SoftDeleted || s.cellDown || !name.MatchString(s.Name) {
			continue
		}
		page = append(page, x.describe(s, strings.HasSuffix(x.rest, "/detail")))
		if len(page) == limit {
			next := maps.Clone(query)
			next.Set("marker", s.ID)
			links := []object{{"rel": "next", "href": x.origin + x.call.Path + "?" + next.Encode()}}
			return jsonReply(http.StatusOK, object{"servers": page, "servers_links": links})
		}
	}
	return jsonReply(http.StatusOK, object{"servers": page})
}

// statuses holds the states whose status is not simply their name in capitals.
var statuses = map[State]string{
	Stopped:     "SHUTOFF",
	Building:    "BUILD",
	Rescued:     "RESCUE",
	Resized:     "VERIFY_RESIZE",
	SoftDeleted: "SOFT_DELETED",
}

func (x *exchange) describe(s *Server, detail bool) object {
	description := object{"id": s.ID, "name": s.Name, "links": []object{
		{"rel": "self", "href": x.novaRoot() + "/v2.1/servers/" + s.ID},
	}}
	if !detail {
		return description
	}
	status, ok := statuses[s.state]
	if !ok {
		status = strings.ToUpper(string(s.state))
	}
	maps.Copy(description, object{
		"status":              status,
		"OS-EXT-STS:vm_state": s.state,
		"created":             s.created,
		"tenant_id":           s.project.id,
		"metadata":            s.metadata,
		"image":               "",
		"addresses":           object{"CERN_NETWORK": []object{{"version": 4, "addr": s.Address}}},
	})
	return description
}
