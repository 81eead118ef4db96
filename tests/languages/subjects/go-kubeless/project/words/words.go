// Package words is the project's second package.
package words

// Sibling shows that this file was built.
const Sibling = "from another file"
