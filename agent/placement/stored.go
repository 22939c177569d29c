package placement

import (
	"encoding/json"

	"landb-alias-agent/agent/reason"
)

// format2Settings stands in for the digest that format 2 lacks. Nothing shows that the settings are the same.
const format2Settings = "unknown"

// format2 is what a report of format 2 has in place of each decision's fate, reason and hold.
type format2 struct {
	Hold     string `json:"hold"`
	Removals []struct {
		Wait string `json:"wait"`
		Due  bool   `json:"due"`
	} `json:"removals"`
}

var format2Waits = map[string]Decision{
	"Delayed":       {Fate: Wait, Reason: reason.Delayed},
	"Held":          {Fate: Hold, Reason: reason.MostNames},
	"LastCopy":      {Fate: Hold, Reason: reason.LastCopy},
	"Withdrawing":   {Fate: Wait, Reason: reason.WithdrawalBlocked},
	"EndpointGrace": {Fate: Wait, Reason: reason.EndpointGrace},
	"NoEndpoint":    {Fate: Wait, Reason: reason.NoEndpoint},
}

// UnmarshalJSON reads formats 2 and 3.
func (r *Report) UnmarshalJSON(data []byte) error {
	type plain Report
	if err := json.Unmarshal(data, (*plain)(r)); err != nil || r.Settings != "" {
		return err
	}
	var old format2
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	}
	r.Settings = format2Settings
	for i, was := range old.Removals {
		d := &r.Removals[i].Decision
		if wait, known := format2Waits[was.Wait]; known {
			d.Fate, d.Reason = wait.Fate, wait.Reason
		}
		if was.Due {
			d.Fate = Remove
		} else if d.Fate == Hold && d.Hold == "" {
			d.Hold = old.Hold
		}
	}
	return nil
}
