# FGDC's Content Standard for Digital Geospatial Metadata. Its fields are those of iso-19139.yml.
name: esx-fgdc
version: 1
applicability_xpath: "boolean(self::*:metadata/*:idinfo)"
namespaces: {}
# The standard has no identifier, though some tools add one.
generate_id: true
index:
  dynamic_mapping: true  # for the fields that plugins add
defaults:
  keyword: &keyword { type: keyword }
  date: &date { type: date }
  words: &words { type: text, fields: { raw: { type: keyword } } }
# A date may be a word, such as "Unknown" or "Present". What has a digit is meant as a date.
mappings:
  id:
    xpath: "(*:idinfo/*:datasetid | *:idinfo/*:datsetid | *:Esri/*:PublishedDocID)[normalize-space()][1]"
    identifier: true
    properties: *keyword
  title:
    xpath: "(*:idinfo/*:citation/*:citeinfo/*:title)[1]"
    properties: *words
  abstract:
    xpath: "(*:idinfo/*:descript/*:abstract)[1]"
  purpose:
    xpath: "*:idinfo/*:descript/*:purpose"
  keywords:
    xpath: "*:idinfo/*:keywords/*/(*:themekey | *:placekey | *:stratkey | *:tempkey)"
    as_list: true
    properties: *words
  type:
    xpath: "(*:idinfo/*:citation/*:citeinfo/*:geoform)[1]"
    properties: *keyword
  formats:
    xpath: "*:distinfo//*:formname"
    as_list: true
    properties: *keyword
  rights:
    xpath: "*:idinfo/(*:accconst | *:useconst)"
    as_list: true
  lineage:
    xpath: "*:dataqual/*:lineage/*:procstep/*:procdesc"
  date: &published
    xpath: "(*:idinfo/*:citation/*:citeinfo/*:pubdate)[translate(., '123456789', '') != .][1]"
    properties: *date
  published: *published
  modified:
    xpath: "(*:metainfo/*:metd)[translate(., '123456789', '') != .][1]"
    properties: *date
  time_start:
    xpath: "(*:idinfo/*:timeperd//(*:begdate | *:caldate))[translate(., '123456789', '') != .]"
    properties: *date
  time_end:
    xpath: "(*:idinfo/*:timeperd//(*:enddate | *:caldate))[translate(., '123456789', '') != .]"
    properties: *date
  contacts:
    xpath: "*:idinfo/*:citation/*:citeinfo/*:origin | *:idinfo/*:ptcontac/*:cntinfo | *:metainfo/*:metc/*:cntinfo"
    as_list: true
    children:
      name:
        xpath: "self::*:origin | */*:cntper"
        properties: *words
      organisation:
        xpath: "*/*:cntorg"
        properties: *words
      email:
        xpath: "*:cntemail"
        properties: *keyword
  links:
    xpath: "(*:idinfo/*:citation/*:citeinfo/*:onlink | *:distinfo//*:networkr)[normalize-space()]"
    as_list: true
    children:
      url:
        xpath: "."
        properties: *keyword
  location:
    xpath: "*:idinfo/*:spdom/*:bounding"
    bounding_boxes: true
