# ISO 19139: gmd:MD_Metadata, and gmi:MI_Metadata of ISO 19115-2.
name: esx-iso-19139
version: 1
applicability_xpath: "boolean(self::gmd:MD_Metadata | self::*:MI_Metadata | gmd:fileIdentifier)"
namespaces:
  gmd: http://www.isotc211.org/2005/gmd
  gco: http://www.isotc211.org/2005/gco
index:
  dynamic_mapping: true  # for the fields that plugins add
defaults:
  keyword: &keyword { type: keyword }
  date: &date { type: date }
  words: &words { type: text, fields: { raw: { type: keyword } } }
# `*[1]` is a property's gco:CharacterString or gmx:Anchor, without the translations after it.
mappings:
  id:
    xpath: "gmd:fileIdentifier"
    identifier: true
    properties: *keyword
  title:
    xpath: "(gmd:identificationInfo/*/gmd:citation/*/gmd:title/*[1])[1]"
    properties: *words
  abstract:
    xpath: "(gmd:identificationInfo/*/gmd:abstract/*[1])[1]"
  purpose:
    xpath: "gmd:identificationInfo/*/gmd:purpose/*[1]"
  keywords:
    xpath: "gmd:identificationInfo/*/gmd:descriptiveKeywords/*/gmd:keyword/*[1]"
    as_list: true
    properties: *words
  translations:
    xpath: ".//*:LocalisedCharacterString"
    as_list: true
  topics:
    xpath: "gmd:identificationInfo/*/gmd:topicCategory/*"
    as_list: true
    properties: *keyword
  type:
    xpath: "(gmd:hierarchyLevel/*/@codeListValue)[1]"
    properties: *keyword
  language:
    xpath: "(gmd:language/*/@codeListValue | gmd:language/gco:CharacterString)[1]"
    properties: *keyword
  parent:
    xpath: "gmd:parentIdentifier"
    properties: *keyword
  formats:
    xpath: "gmd:distributionInfo//gmd:MD_Format/gmd:name/*[1]"
    as_list: true
    properties: *keyword
  rights:
    xpath: "gmd:identificationInfo/*/gmd:resourceConstraints/*/(gmd:useLimitation | gmd:otherConstraints)/*[1]"
    as_list: true
  lineage:
    xpath: "gmd:dataQualityInfo/*/gmd:lineage/*/gmd:statement/*[1]"
  date:
    xpath: "(gmd:identificationInfo/*/gmd:citation/*/gmd:date/*/gmd:date)[normalize-space()][1]"
    properties: *date
  created:
    xpath: "(gmd:identificationInfo/*/gmd:citation/*/gmd:date/*[gmd:dateType/*/@codeListValue = 'creation']/gmd:date)[normalize-space()][1]"
    properties: *date
  published:
    xpath: "(gmd:identificationInfo/*/gmd:citation/*/gmd:date/*[gmd:dateType/*/@codeListValue = 'publication']/gmd:date)[normalize-space()][1]"
    properties: *date
  # A record may list its revisions in any order. `max` is slow, so a single date does without it.
  revised:
    xpath: >-
      if ((gmd:identificationInfo/*/gmd:citation/*/gmd:date/*[gmd:dateType/*/@codeListValue = 'revision']/gmd:date)[2])
      then max(gmd:identificationInfo/*/gmd:citation/*/gmd:date/*[gmd:dateType/*/@codeListValue = 'revision']/gmd:date/normalize-space())
      else gmd:identificationInfo/*/gmd:citation/*/gmd:date/*[gmd:dateType/*/@codeListValue = 'revision']/gmd:date
    properties: *date
  modified:
    xpath: "gmd:dateStamp"
    properties: *date
  # Records use GML 3.1 or 3.2, which differ in their namespace.
  time_start:
    xpath: "gmd:identificationInfo/*/*:extent/*/gmd:temporalElement/*/gmd:extent/*/(*:beginPosition | *:begin/*/*:timePosition | *:timePosition)"
    properties: *date
  time_end:
    xpath: "gmd:identificationInfo/*/*:extent/*/gmd:temporalElement/*/gmd:extent/*/(*:endPosition | *:end/*/*:timePosition | *:timePosition)"
    properties: *date
  contacts:
    xpath: "gmd:contact/* | gmd:identificationInfo/*/(gmd:pointOfContact | gmd:citation/*/gmd:citedResponsibleParty)/*"
    as_list: true
    children:
      name:
        xpath: "gmd:individualName/*[1]"
        properties: *words
      organisation:
        xpath: "gmd:organisationName/*[1]"
        properties: *words
      email:
        xpath: "gmd:contactInfo/*/gmd:address/*/gmd:electronicMailAddress/*[1]"
        properties: *keyword
      role:
        xpath: "gmd:role/*/@codeListValue"
        properties: *keyword
  links:
    xpath: "(gmd:distributionInfo//gmd:onLine/* | gmd:identificationInfo/*/*:containsOperations/*/*:connectPoint/*)[normalize-space(gmd:linkage)]"
    as_list: true
    children:
      url:
        xpath: "gmd:linkage/*[1]"
        properties: *keyword
      name:
        xpath: "gmd:name/*[1]"
      description:
        xpath: "gmd:description/*[1]"
      protocol:
        xpath: "gmd:protocol/*[1]"
        properties: *keyword
  # An extent whose extentTypeCode is false is an area that the data leaves out.
  location:
    xpath: "gmd:identificationInfo//(gmd:EX_GeographicBoundingBox | gmd:EX_BoundingPolygon)[not(gmd:extentTypeCode[normalize-space() = 'false' or normalize-space() = '0'])]"
    bounding_boxes: true
