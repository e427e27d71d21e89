package client_test

import (
	"net/http"
	"testing"

	"github.com/browserbroker/browserbroker/client"
)

func TestALocalURLRefusesWithTheBrokersStatus(t *testing.T) {
	for reason, want := range map[client.Reason]int{
		client.ErrWaitLimit: http.StatusTooManyRequests, client.ErrNoProfile: http.StatusNotFound,
		client.ErrUnreachable: http.StatusServiceUnavailable,
	} {
		if got := (&client.Error{Reason: reason}).HTTPStatus(); got != want {
			t.Errorf("%s: got %d, want %d", reason, got, want)
		}
	}
}
