<?xml version="1.0" encoding="UTF-8"?>
<!-- The releases of async-profiler that the tests run. 4.4 writes revision 1.9, the others 1.10. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>profstore</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <artifactItems>
            <item><groupId>tools.profiler</groupId><artifactId>async-profiler</artifactId><version>4.4</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>async-profiler</artifactId><version>4.5</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>async-profiler</artifactId><version>4.6</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>jfr-converter</artifactId><version>4.4</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>jfr-converter</artifactId><version>4.5</version></item>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
