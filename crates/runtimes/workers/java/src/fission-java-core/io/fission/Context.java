package io.fission;

/** A function's second argument, which is always null. */
public interface Context {}
