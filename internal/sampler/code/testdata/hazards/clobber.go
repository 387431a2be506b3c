//go:build clobber

package main

import "os"

func mix(vectors bool)

func init() { uses = append(uses, func() { mix(len(os.Args) > 1) }) }
