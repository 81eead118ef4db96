<!-- It makes no jar with dependencies, brings Spring 5 along, and names only a release. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>plain</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.release>11</maven.compiler.release>
  </properties>
  <dependencies>
    <dependency>
      <groupId>io.fission</groupId>
      <artifactId>fission-java-core</artifactId>
      <version>0.0.7</version>
    </dependency>
  </dependencies>
</project>
