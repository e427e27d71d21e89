package backlog

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/browserbroker/browserbroker/internal/testkit/faketime"
)

func newQueue(b *Budget) *Queue { return b.NewAccount(errors.New).NewQueue() }

func drain(t *testing.T, q *Queue) (sizes []int, end error) {
	t.Helper()
	q.Close(io.EOF)
	for {
		message, err := q.Pop(t.Context())
		if err != nil {
			return sizes, err
		}
		sizes = append(sizes, len(message))
	}
}

func push(q *Queue, sizes ...int) {
	for _, size := range sizes {
		q.Push(make([]byte, size))
	}
}

func TestAMessageOfAnySizeMayLead(t *testing.T) {
	b := NewBudget(10, 10)
	q := newQueue(b)
	push(q, 1000, 4, 6)
	if sizes, end := drain(t, q); len(sizes) != 3 || sizes[0] != 1000 || sizes[2] != 6 || !errors.Is(end, io.EOF) {
		t.Errorf("got %v, then %v", sizes, end)
	}
	if b.used != 0 || len(b.debtors) != 0 {
		t.Errorf("%d bytes of %d accounts are still charged", b.used, len(b.debtors))
	}
}

func TestAnAccountIsBoundedOverAllItsQueues(t *testing.T) {
	b := NewBudget(10, 100)
	account, other := b.NewAccount(errors.New), newQueue(b)
	first, second := account.NewQueue(), account.NewQueue()
	push(other, 1, 10)
	push(first, 1, 6)
	push(second, 1, 5)
	for _, q := range []*Queue{first, second} {
		if sizes, end := drain(t, q); sizes != nil || !strings.Contains(end.Error(), "10 bytes") {
			t.Errorf("got %v, then %v", sizes, end)
		}
	}
	if sizes, _ := drain(t, other); len(sizes) != 2 {
		t.Errorf("the other account got %v", sizes)
	}
}

func TestTheLargestBacklogPaysForTheTotal(t *testing.T) {
	b := NewBudget(10, 12)
	slow, quick := newQueue(b), newQueue(b)
	push(slow, 1, 10)
	push(quick, 1, 3)
	if _, end := drain(t, slow); !strings.Contains(end.Error(), "12 bytes") {
		t.Errorf("the slow queue ended with %v", end)
	}
	if sizes, end := drain(t, quick); len(sizes) != 2 || !errors.Is(end, io.EOF) {
		t.Errorf("the queue that passed the total got %v, then %v", sizes, end)
	}
}

func TestPopWaits(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		q := newQueue(NewBudget(10, 10))
		go func() {
			synctest.Wait()
			push(q, 3)
			synctest.Wait()
			q.Discard(io.EOF)
		}()
		if message, err := q.Pop(t.Context()); len(message) != 3 || err != nil {
			t.Errorf("got %v, %v", message, err)
		}
		if _, err := q.Pop(t.Context()); !errors.Is(err, io.EOF) {
			t.Errorf("got %v", err)
		}
	})
}
