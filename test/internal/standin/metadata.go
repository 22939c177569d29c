package standin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var validKey = regexp.MustCompile(`^[a-zA-Z0-9\-_:. ]{1,255}$`)

// schemaError is the text of a 400, in Nova's words.
type schemaError string

func (e schemaError) Error() string { return string(e) }

func invalidInput(field, value, why string) error {
	return schemaError(fmt.Sprintf("Invalid input for field/attribute %s. Value: %s. %s", field, value, why))
}

// parseMetadata checks the body of a POST or PUT against Nova's schema.
func parseMetadata(call Call) (map[string]string, error) {
	field := "metadata"
	if call.Op == OpReplaceMetadatum {
		field = "meta"
	}
	var body map[string]map[string]json.RawMessage
	if json.Unmarshal([]byte(call.Body), &body) != nil || len(body) != 1 || body[field] == nil {
		return nil, invalidInput(field, call.Body, "An object is required")
	}
	metadata := map[string]string{}
	for key, raw := range body[field] {
		var value *string
		switch {
		case !validKey.MatchString(key):
			return nil, invalidInput(field, call.Body, "'"+key+"' does not match any of the regexes")
		case json.Unmarshal(raw, &value) != nil || value == nil:
			return nil, invalidInput(key, string(raw), "It is not of type 'string'")
		case utf8.RuneCountInString(*value) > 255:
			return nil, invalidInput(key, *value, "It is too long")
		}
		metadata[key] = *value
	}
	if _, ok := metadata[call.Key]; field == "meta" && (!ok || len(metadata) != 1) {
		return nil, schemaError("Request body and URI mismatch")
	}
	return metadata, nil
}

// beginMetadata is beginNova for the metadata of a server that exists.
func (x *exchange) beginMetadata(s *Server, caller *account) (answer reply, save func() reply) {
	c, call := x.cloud, x.call
	value, exists := s.metadata[call.Key]
	action := "update metadata"
	if call.Op == OpDeleteMetadatum {
		action = "delete metadata"
	}
	switch {
	case call.Op == OpGetMetadata:
		return jsonReply(http.StatusOK, object{"metadata": s.metadata}), nil
	case !exists && (call.Op == OpGetMetadatum || call.Op == OpDeleteMetadatum):
		return novaError(http.StatusNotFound, "Metadata item was not found"), nil
	case call.Op == OpGetMetadatum:
		return jsonReply(http.StatusOK, object{"meta": object{call.Key: value}}), nil
	case s.isLocked && caller != c.keystone.admin:
		return novaError(http.StatusConflict, "Instance "+s.ID+" is locked"), nil
	case !s.state.writable():
		return novaError(http.StatusConflict, fmt.Sprintf("Cannot '%s' instance %s while it is in vm_state %s", action, s.ID, s.state)), nil
	case call.Op == OpDeleteMetadatum:
		return reply{}, func() reply { return x.commit(s, func() reply { return x.deleteKey(s) }) }
	}

	// The merge is made now and saved later, which is how Nova loses updates.
	merged := maps.Clone(s.metadata)
	if call.Op == OpReplaceMetadata {
		clear(merged)
	}
	maps.Copy(merged, call.Metadata)
	switch {
	case c.quota < 0, c.quota == 0 && c.unified, len(merged) <= c.quota:
	case c.unified:
		return novaError(http.StatusForbidden, fmt.Sprintf("Project None is over a limit for [Resource server_metadata_items "+
			"is over limit of %d due to current usage 0 and delta %d]", c.quota, len(merged))), nil
	default:
		return novaError(http.StatusForbidden, fmt.Sprint("Maximum number of metadata items exceeds ", c.quota)), nil
	}
	for _, value := range call.Metadata {
		// Nova's database stores at most three bytes a character.
		if strings.ContainsFunc(value, func(r rune) bool { return utf8.RuneLen(r) > 3 }) {
			return unexpectedError(), nil
		}
	}
	return reply{}, func() reply { return x.commit(s, func() reply { return x.saveMap(s, merged) }) }
}

// commit runs change and, if it succeeds, the observers, with no other write between.
func (x *exchange) commit(s *Server, change func() reply) (answer reply) {
	c := x.cloud
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	var (
		write     Write
		observers []func(Write)
	)
	c.locked(func() {
		if s.deleted {
			answer = x.serverNotFound()
			return
		}
		before := maps.Clone(s.metadata)
		if answer = change(); answer.status < http.StatusMultipleChoices {
			x.call.Applied = true
			write, observers = Write{*x.call, s, before, maps.Clone(s.metadata)}, c.observers
		}
	})
	for _, observe := range observers {
		observe(write)
	}
	return answer
}

func (x *exchange) saveMap(s *Server, merged map[string]string) reply {
	c, call := x.cloud, x.call
	if hasAliasKey(call.Metadata) || call.Op == OpReplaceMetadata {
		list := parseEntries(call.Metadata)
		for _, e := range list {
			if status := c.refusal(s, e); status != 0 {
				call.Refused = true
				return refusalReply(status)
			}
		}
		c.register(s, list)
	}
	s.metadata = merged
	if call.Op == OpReplaceMetadatum {
		return jsonReply(http.StatusOK, object{"meta": call.Metadata})
	}
	return jsonReply(http.StatusOK, object{"metadata": merged})
}

// deleteKey compares keys as Nova's database does: without case or trailing spaces.
func (x *exchange) deleteKey(s *Server) reply {
	removed := slices.DeleteFunc(slices.Collect(maps.Keys(s.metadata)), func(key string) bool {
		return !strings.EqualFold(strings.TrimRight(key, " "), strings.TrimRight(x.call.Key, " "))
	})
	for _, key := range removed {
		delete(s.metadata, key)
	}
	x.cloud.followDelete(s, removed)
	return emptyReply(http.StatusNoContent)
}
