// Command chromedp takes a lease with the Go SDK and prints a page's title.
//
//	go run ./examples/chromedp URL
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/chromedp/chromedp"

	"github.com/browserbroker/browserbroker/client"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: chromedp URL")
	}
	if err := printTitle(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func printTitle(ctx context.Context, url string) (err error) {
	broker, err := client.Dial("") // BROKER_ADDR, or the default address
	if err != nil {
		return err
	}
	defer broker.Close()

	lease, err := broker.Acquire(ctx, client.LeaseOptions{
		Labels:   map[string]string{"worker": "chromedp-example"},
		Viewport: client.Viewport{Width: 1280, Height: 720},
		OnQueued: func(position int) { log.Printf("number %d in the queue", position) },
	})
	if err != nil {
		return err
	}
	// If the lease ended early, Release says why.
	defer func() { err = errors.Join(err, lease.Release(ctx)) }()

	tab, closeTab := lease.Chromedp(ctx)
	defer closeTab()
	if err := chromedp.Do(tab, chromedp.Navigate(url)); err != nil {
		return err
	}
	title, err := chromedp.Run(tab, chromedp.Title())
	if err != nil {
		return err
	}
	fmt.Println(title)
	return nil
}
