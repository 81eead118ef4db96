package io.kubeless;

final class Sibling {
  private Sibling() {}

  static String text() {
    return "from another file";
  }
}
