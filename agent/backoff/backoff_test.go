package backoff

import (
	"testing"
	"time"
)

func TestOutageDoublesFromASecondToAMinute(t *testing.T) {
	timer, now := Outage(), time.Unix(0, 0)
	seen := map[time.Duration]bool{}
	for i := range 20 {
		timer.Fail(now, 0)
		delay := timer.Until().Sub(now)
		least := min(time.Second<<i, 54*time.Second)
		if delay < least || delay > min(least+least/8, time.Minute) || timer.Open(now) {
			t.Errorf("failure %d waits %s, want a little over %s", i+1, delay, least)
		}
		seen[delay], now = true, timer.Until()
	}
	if len(seen) != 20 {
		t.Errorf("only %d of 20 delays differ, so there is no jitter", len(seen))
	}
	if timer.Fail(now, time.Hour); timer.Until() != now.Add(time.Hour) {
		t.Errorf("a pause of an hour was cut to %s", timer.Until().Sub(now))
	}
	if timer.Reset(); !timer.Open(now) || timer.Failing() {
		t.Error("Reset left the timer closed")
	}
}
