<?xml version="1.0" encoding="UTF-8"?>
<!-- The profilers that the tests run on a JVM. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>profstore</groupId>
  <artifactId>profilers</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <stripVersion>true</stripVersion>
          <artifactItems>
            <item><groupId>io.pyroscope</groupId><artifactId>agent</artifactId><version>2.9.2</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>async-profiler</artifactId><version>4.6</version></item>
            <item><groupId>tools.profiler</groupId><artifactId>jfr-converter</artifactId><version>4.5</version></item>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
