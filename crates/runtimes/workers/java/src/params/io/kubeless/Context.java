package io.kubeless;

/** The function's settings. Its fields are public for the same reason as those of {@link Event}. */
public class Context {
  public String functionName;
  public String timeout;
  public String runtime;
  public String memoryLimit;

  public Context(String functionName, String timeout, String runtime, String memoryLimit) {
    this.functionName = functionName;
    this.timeout = timeout;
    this.runtime = runtime;
    this.memoryLimit = memoryLimit;
  }
}
