# Renders one of the app's templates with the names that Open OnDemand gives it.
# usage: ruby render.rb FILE VALUES_AS_JSON
require "erb"
require "json"

values = JSON.parse(ARGV[1], symbolize_names: true)
names = Struct.new(*values.keys).new(*values.values) # a misspelt name raises, as in the portal
names = Struct.new(:context).new(names) if ARGV[0].include?("/template/")
print ERB.new(File.read(ARGV[0]), trim_mode: "-").result(names.instance_eval { binding })
