package capture

import (
	"context"

	"github.com/tailprof/tailprof/internal/store"
)

func (rd *reader) Records(ctx context.Context, f store.Filter) (store.Records, error) {
	return rd.saved.Records(ctx, f)
}
