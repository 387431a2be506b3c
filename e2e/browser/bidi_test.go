package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

type object = map[string]any

// bidi is a connection that speaks WebDriver BiDi.
type bidi struct {
	conn *websocket.Conn

	mu        sync.Mutex
	lastID    int
	replies   map[int]chan bidiMessage
	listeners map[string]func(method string, e bidiEvent) // by tab
}

type bidiMessage struct {
	ID                     int
	Method, Error, Message string
	Result                 json.RawMessage
	Params                 bidiEvent
}

// bidiEvent has the fields of all the events that the tests subscribe to.
type bidiEvent struct {
	Context, Text, Message, Navigation string

	Source   struct{ Context string }
	Request  struct{ URL string }
	Response struct{ Status int }
}

func dialBiDi(ctx context.Context, url string) (*bidi, error) {
	conn, _, err := websocket.Dial(ctx, url, nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(64 << 20)
	b := &bidi{conn: conn, replies: map[int]chan bidiMessage{}, listeners: map[string]func(string, bidiEvent){}}
	go b.read()
	return b, nil
}

func (b *bidi) read() {
	for {
		var m bidiMessage
		if wsjson.Read(context.Background(), b.conn, &m) != nil {
			return
		}
		b.mu.Lock()
		reply, listener := b.replies[m.ID], b.listeners[m.Params.Context+m.Params.Source.Context]
		delete(b.replies, m.ID)
		b.mu.Unlock()
		if reply != nil {
			reply <- m
		} else if listener != nil {
			listener(m.Method, m.Params)
		}
	}
}

func (b *bidi) listen(tab string, listener func(string, bidiEvent)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners[tab] = listener
}

func (b *bidi) call(ctx context.Context, method string, params object, result any) error {
	reply := make(chan bidiMessage, 1)
	b.mu.Lock()
	b.lastID++
	id := b.lastID
	b.replies[id] = reply
	b.mu.Unlock()
	if err := wsjson.Write(ctx, b.conn, object{"id": id, "method": method, "params": params}); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", method, ctx.Err())
	case m := <-reply:
		if m.Error != "" {
			return fmt.Errorf("%s: %s: %s", method, m.Error, m.Message)
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(m.Result, result)
	}
}
