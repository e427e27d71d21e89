// Package backlog queues messages for clients without ever blocking the sender, and bounds the bytes that wait.
package backlog

import (
	"context"
	"fmt"
	"sync"

	"github.com/browserbroker/browserbroker/internal/sys/wait"
)

// Budget bounds the bytes that wait, for each account and for all together. The first message of a queue is free,
// so a client that keeps reading can be sent a message of any size.
type Budget struct {
	each, total int64

	mu      sync.Mutex
	used    int64
	debtors map[*Account]struct{} // the accounts that have used any
}

// NewBudget makes a budget.
func NewBudget(each, total int64) *Budget {
	return &Budget{each: each, total: total, debtors: map[*Account]struct{}{}}
}

// Account is the queues of one lease.
type Account struct {
	budget   *Budget
	overflow func(cause string) error

	// Guarded by budget.mu.
	used   int64
	queues map[*Queue]struct{}
}

// NewAccount opens an account. When it passes its limit, or has the most when the total is passed, its queues are
// emptied and closed with the error that overflow returns. overflow must not block or use the budget.
func (b *Budget) NewAccount(overflow func(cause string) error) *Account {
	return &Account{budget: b, overflow: overflow, queues: map[*Queue]struct{}{}}
}

// Queue holds messages for one reader.
type Queue struct {
	account *Account
	wake    chan struct{}

	// Guarded by budget.mu.
	messages [][]byte
	closed   error
}

// NewQueue adds a queue. It must be discarded, or closed and read to its end.
func (a *Account) NewQueue() *Queue {
	q := &Queue{account: a, wake: make(chan struct{}, 1)}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.queues[q] = struct{}{}
	return q
}

// Push adds a message, unless the queue is closed.
func (q *Queue) Push(message []byte) {
	a, b := q.account, q.account.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if q.closed != nil {
		return
	}
	if len(q.messages) > 0 {
		a.charge(len(message))
	}
	q.messages = append(q.messages, message)
	q.signal()
	if a.used > b.each {
		a.fail(fmt.Sprintf("more than %d bytes were waiting for its client to read them", b.each))
	}
	for b.used > b.total {
		b.largest().fail(fmt.Sprintf(
			"more than %d bytes were waiting for the broker's clients to read them, most of all for this one", b.total))
	}
}

// Pop waits for the next message. After the last one it returns the error that the queue was closed with.
func (q *Queue) Pop(ctx context.Context) ([]byte, error) {
	for {
		if message, err := q.next(); message != nil || err != nil {
			return message, err
		}
		if !wait.On(ctx, q.wake) {
			return nil, ctx.Err()
		}
	}
}

func (q *Queue) next() ([]byte, error) {
	q.account.budget.mu.Lock()
	defer q.account.budget.mu.Unlock()
	if len(q.messages) == 0 {
		return nil, q.closed
	}
	message := q.messages[0]
	q.messages[0] = nil
	q.messages = q.messages[1:]
	if len(q.messages) > 0 {
		q.account.charge(-len(q.messages[0]))
	}
	return message, nil
}

// Close takes no more messages, and leaves those that wait to be read. The first cause counts.
func (q *Queue) Close(cause error) {
	q.account.budget.mu.Lock()
	defer q.account.budget.mu.Unlock()
	q.close(cause)
}

// Discard closes the queue and drops what waits.
func (q *Queue) Discard(cause error) {
	q.account.budget.mu.Lock()
	defer q.account.budget.mu.Unlock()
	q.discard(cause)
}

func (q *Queue) close(cause error) {
	if q.closed == nil {
		q.closed = cause
		q.signal()
	}
}

func (q *Queue) discard(cause error) {
	q.close(cause)
	for i, message := range q.messages {
		if i > 0 {
			q.account.charge(-len(message))
		}
	}
	q.messages = nil
	delete(q.account.queues, q)
}

func (q *Queue) signal() { wait.Offer(q.wake, struct{}{}) }

func (a *Account) charge(bytes int) {
	a.used += int64(bytes)
	a.budget.used += int64(bytes)
	if a.used > 0 {
		a.budget.debtors[a] = struct{}{}
	} else {
		delete(a.budget.debtors, a)
	}
}

func (a *Account) fail(cause string) {
	err := a.overflow(cause)
	for q := range a.queues {
		q.discard(err)
	}
}

func (b *Budget) largest() (worst *Account) {
	for a := range b.debtors {
		if worst == nil || a.used > worst.used {
			worst = a
		}
	}
	return worst
}
