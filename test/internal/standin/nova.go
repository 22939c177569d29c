package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var (
	projectInPath = regexp.MustCompile(`^/v2\.1/([0-9a-f-]+)(/.+)$`)
	serverInPath  = regexp.MustCompile(`^/v2\.1/servers/([^/]+)(?:(/action|/metadata)|(/metadata/)([^/]+))?$`)

	serverOps = map[string]Op{
		"GET":              OpGetServer,
		"POST/action":      OpServerAction,
		"GET/metadata":     OpGetMetadata,
		"POST/metadata":    OpUpdateMetadata,
		"PUT/metadata":     OpReplaceMetadata,
		"GET/metadata/":    OpGetMetadatum,
		"PUT/metadata/":    OpReplaceMetadatum,
		"DELETE/metadata/": OpDeleteMetadatum,
	}
)

// routeNova fills in the call from a path of the form REGION/INTERFACE/v2.1/....
func (x *exchange) routeNova(path string) {
	call := x.call
	call.Op = OpNovaOther
	call.Region, path, _ = strings.Cut(path, "/")
	call.Interface, path, _ = strings.Cut(path, "/")
	x.rest = "/" + path
	if m := projectInPath.FindStringSubmatch(x.rest); m != nil {
		x.project, x.rest = m[1], "/v2.1"+m[2]
	}
	switch call.Method + " " + x.rest {
	case "GET /v2.1/limits":
		call.Op = OpLimits
		return
	case "GET /v2.1/servers", "GET /v2.1/servers/detail":
		call.Op = OpListServers
		return
	}
	m := serverInPath.FindStringSubmatch(x.rest)
	if m == nil {
		return
	}
	if op, ok := serverOps[call.Method+m[2]+m[3]]; ok {
		call.Op, call.ServerID, call.Key = op, strings.ToLower(m[1]), m[4]
	}
	if call.IsWrite() && call.Op != OpDeleteMetadatum {
		call.Metadata, x.invalid = parseMetadata(*call)
	}
}

func (x *exchange) serveNova() reply {
	c := x.cloud
	var (
		latency time.Duration
		answer  reply
		save    func() reply
	)
	c.locked(func() {
		latency = c.latency
		answer, save = x.beginNova()
	})
	if save == nil {
		if !c.sleep(latency, x.ctx.Done()) {
			return reply{}
		}
		return answer
	}
	if !c.sleep(latency, nil) {
		return reply{}
	}
	return save()
}

// beginNova does what Nova does on arrival. It returns the answer or, for a
// write that has passed Nova's checks, the step that saves it.
func (x *exchange) beginNova() (answer reply, save func() reply) {
	c, call := x.cloud, x.call
	version := object{"id": "v2.1", "status": "CURRENT", "version": "2.93", "min_version": "2.1", "links": []object{
		{"rel": "self", "href": x.novaRoot() + "/v2.1/"},
	}}
	switch {
	case len(call.Body) > maxBody:
		return plainError(http.StatusRequestEntityTooLarge, "Request is too large. Larger than 114688"), nil
	case x.rest == "/":
		return jsonReply(http.StatusOK, object{"versions": []object{version}}), nil
	case x.rest == "/v2.1" || x.rest == "/v2.1/":
		return jsonReply(http.StatusOK, object{"version": version}), nil
	case !strings.HasPrefix(x.rest, "/v2.1/"):
		return jsonReply(http.StatusMultipleChoices, object{"choices": []object{version}}), nil
	}
	caller, refusal := c.keystone.validate(call.Token)
	switch {
	case caller == nil:
		return refusal, nil
	case call.Op == OpNovaOther:
		return plainError(http.StatusNotFound, "The resource could not be found."), nil
	case x.project != "" && x.project != caller.ProjectID:
		return novaError(http.StatusBadRequest, "Malformed request URL: URL's project_id doesn't match Context's project_id"), nil
	case call.Op == OpLimits:
		return jsonReply(http.StatusOK, object{"limits": object{"rate": []object{}, "absolute": object{"maxServerMeta": c.quota}}}), nil
	case call.Op == OpListServers:
		return x.listServers(caller), nil
	case x.invalid != nil:
		return novaError(http.StatusBadRequest, x.invalid.Error()), nil
	}
	s := c.byID[call.ServerID]
	switch {
	case s == nil || s.deleted || call.Region != Region || s.project != caller.project && caller != c.keystone.admin:
		return x.serverNotFound(), nil
	case s.cellDown:
		return unexpectedError(), nil
	case call.Op == OpGetServer:
		return jsonReply(http.StatusOK, object{"server": x.describe(s, true)}), nil
	case call.Op == OpServerAction:
		return x.act(s), nil
	}
	return x.beginMetadata(s, caller)
}

func (x *exchange) act(s *Server) reply {
	var body struct{ Lock, Unlock json.RawMessage }
	if json.Unmarshal([]byte(x.call.Body), &body) != nil || body.Lock == nil && body.Unlock == nil {
		return novaError(http.StatusBadRequest, "There is no such action")
	}
	s.isLocked = body.Lock != nil
	return emptyReply(http.StatusAccepted)
}

func (x *exchange) novaRoot() string {
	return x.origin + novaPath + "/" + x.call.Region + "/" + x.call.Interface
}

// serverNotFound quotes the id as the client wrote it.
func (x *exchange) serverNotFound() reply {
	return novaError(http.StatusNotFound, "Instance "+serverInPath.FindStringSubmatch(x.rest)[1]+" could not be found.")
}

var errorNames = map[int]string{
	http.StatusBadRequest:          "badRequest",
	http.StatusForbidden:           "forbidden",
	http.StatusNotFound:            "itemNotFound",
	http.StatusConflict:            "conflictingRequest",
	http.StatusInternalServerError: "computeFault",
}

func novaError(status int, message string) reply {
	return jsonReply(status, object{errorNames[status]: object{"code": status, "message": message}})
}

func unexpectedError() reply {
	return novaError(http.StatusInternalServerError, "Unexpected API Error. Please report this and attach the Nova API log if possible.")
}

// plainError has the shape of the middleware in front of Nova's own code.
func plainError(status int, message string) reply {
	title := http.StatusText(status)
	return jsonReply(status, object{"message": message, "code": fmt.Sprint(status, " ", title), "title": title})
}
