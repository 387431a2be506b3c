package redisprof

import (
	"net"
	"syscall"
)

// conn tells its pool when the calling goroutine has it, and when that loses it.
type conn struct {
	net.Conn
	pool *pool
}

// socket is a conn whose health go-redis can still check, through its descriptor.
type socket struct {
	*conn
	syscall.Conn
}

func (p *pool) watch(c net.Conn) net.Conn {
	watched := &conn{c, p}
	if raw, ok := c.(syscall.Conn); ok {
		return &socket{watched, raw}
	}
	return watched
}

func (c *conn) Write(b []byte) (int, error) {
	c.pool.change(waiting)
	return c.Conn.Write(b)
}

// Close comes before a retry, which queues for the pool again.
func (c *conn) Close() error {
	c.pool.change(holding)
	return c.Conn.Close()
}

// NetConn lets go-redis and other hooks reach the connection below, as with a tls.Conn.
func (c *conn) NetConn() net.Conn { return c.Conn }
