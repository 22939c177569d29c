package leader

import (
	"context"
	"time"
)

// shared runs a costly list once for all the clean-ups that wait for it, which
// bounds the leader's memory. Each gets the result of a call begun after it asked.
type shared[T any] struct {
	turn   chan struct{}
	began  time.Time
	result T
	err    error
}

func newShared[T any]() *shared[T] { return &shared[T]{turn: make(chan struct{}, 1)} }

func (s *shared[T]) get(ctx context.Context, list func(context.Context) (T, error)) (T, error) {
	asked := time.Now()
	s.turn <- struct{}{} // whoever has the turn gives it up when the term's ctx ends
	defer func() { <-s.turn }()
	if s.began.Before(asked) {
		s.began = time.Now()
		s.result, s.err = list(ctx)
	}
	return s.result, s.err
}
