package leader

import (
	"context"
	"time"
)

// sharedList runs a costly list once for all the clean-ups that wait for it, which
// bounds the leader's memory. Each gets the result of a call begun after it asked.
type sharedList[T any] struct {
	turn   chan struct{}
	began  time.Time
	result T
	err    error
}

func newSharedList[T any]() *sharedList[T] {
	return &sharedList[T]{turn: make(chan struct{}, 1)}
}

func (s *sharedList[T]) get(ctx context.Context, list func(context.Context) (T, error)) (T, error) {
	asked := time.Now()
	s.turn <- struct{}{} // whoever has the turn gives it up when the term's ctx ends
	defer func() { <-s.turn }()
	if s.began.Before(asked) {
		s.began = time.Now()
		s.result, s.err = list(ctx)
	}
	return s.result, s.err
}
