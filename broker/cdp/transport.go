package cdp

// Transport carries whole messages of flat CDP to and from one browser. One goroutine reads and one writes.
type Transport interface {
	// Read returns the next message, which the caller keeps.
	Read() ([]byte, error)
	// Write sends one message, and may change or keep the slice.
	Write(message []byte) error
	// Size is how many bytes a message takes on the narrowest hop to the browser, after any wrapping.
	Size(message []byte) int
	// Close interrupts Read and Write, and frees all that the transport holds. It can be called twice.
	Close() error
}
