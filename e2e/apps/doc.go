// Package apps adds tailprof to real applications, as docs/recipes.md shows. It is
// a module of its own because they take minutes to compile.
package apps
