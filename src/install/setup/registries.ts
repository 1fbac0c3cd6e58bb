/** Where npm, Yarn, pip, cargo, Go, Maven, Gradle and RubyGems download packages from. */
export const PACKAGE_REGISTRIES = [
  '*.npmjs.org',
  '*.yarnpkg.com',
  'pypi.org',
  '*.pythonhosted.org',
  '*.crates.io',
  '*.golang.org',
  '*.maven.apache.org',
  '*.gradle.org',
  'rubygems.org',
  '*.rubygems.org',
];
